# The seven networks and three losses of Sun et al.'s table 5, small enough for a CPU.
recipe:
  dimensions: 2
  size: small
  steps: 400
space:
  network: [vgg16, resenc, unetr, swinunetr, ukan, umamba_bot, umamba_enc]
  loss: [hybrid, unified_focal, dice_bce]
