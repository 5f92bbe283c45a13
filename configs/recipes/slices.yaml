# A 2D network whatever the labels, for thick slices or very thin walls.
dimensions: 2
