# Sun et al.'s best model of sinus bone. At this size it wants a GPU.
dimensions: 2
network: swinunetr
size: published
loss: hybrid
context: no
window: 500/2000
clahe: 2
augmentation: paper
post_processing: paper
