# Training settings for the network that Antrum plans.
trials: 20
recipe:
  minutes: 2
space:
  loss: [dice_ce, hybrid, unified_focal]
  augmentation: [planned, paper]
  learning_rate: {low: 0.002, high: 0.03, log: yes}
  weight_decay: {low: 0.01, high: 0.3, log: yes}
