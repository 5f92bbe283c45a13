# A 3D network whatever the labels. It needs runs of labelled slices.
dimensions: 3
