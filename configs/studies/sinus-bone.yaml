# Experiments E0 to E5 of Sun et al.'s study of the bone around the sinuses, at full size. It wants GPUs, for days.
# Cases need tags: S1 for a run of labelled slices, S2 for labelled slices with gaps, and S3 for none.
title: Sinus bone
recipe:
  size: published
  epochs: 40
  context: no
  window: 500/2000
  clahe: 2
  post_processing: paper
experiments:
  - name: E0
    title: 2D or 3D
    patients: S1
    folds: 9
    recipe: {loss: hybrid, augmentation: none}
    vary:
      dimensions: [2, 3]
      network: [vanilla, resnet50, vgg16]
  - name: E1
    title: networks and losses
    patients: S1
    folds: 9
    recipe: {dimensions: 2, augmentation: none}
    vary:
      network: [vgg16, resenc, unetr, swinunetr, ukan, umamba_bot, umamba_enc]
      loss: [hybrid, unified_focal, dice_bce]
  - name: E2
    title: zero-shot models
    patients: S1
    folds: 9
    zero_shot:
      models: [facebook/sam-vit-base, wanglab/medsam-vit-base]
  - name: E3
    title: external patients
    patients: S2
    also_train: S1
    folds: each
    validation: no
    best_of: E1
    recipe: {dimensions: 2, network: swinunetr, loss: hybrid}
    vary:
      augmentation: [none, paper]
  - name: E4
    title: pseudo-labels between the drawn slices
    patients: S2
    also_train: S1
    folds: each
    validation: no
    best_of: E1
    recipe: {dimensions: 2, network: swinunetr, loss: hybrid, augmentation: paper}
    teacher: E3
    fill_gaps: yes
  - name: E5
    title: pseudo-labels on unlabelled patients
    patients: S2
    also_train: S1
    folds: each
    validation: no
    best_of: E1
    recipe: {dimensions: 2, network: swinunetr, loss: hybrid, augmentation: paper}
    teacher: E4
    start: E4
    fill_gaps: yes
    pool: S3
    pool_slices: 30
