# Sahu et al.'s protocol at full size, for a project made with --preset sinonasal. It wants a GPU, for days.
title: Sinonasal structures from few labels
recipe:
  network: deepatlas
  size: published
  epochs: 250
  post_processing: islands
breakdown: []
experiments:
  - name: large
    title: the large structures
    folds: 5
    validation: no
    labelled: [1, 2, 4, 8]
    structures: [nasal septum, inferior turbinate, maxillary sinus]
  - name: all
    title: with the optic nerve
    folds: 5
    validation: no
    labelled: [1, 2, 4, 8]
    structures: [nasal septum, inferior turbinate, maxillary sinus, optic nerve]
