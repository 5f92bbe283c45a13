# E4 of sinus-bone, after the experiments that teach it.
extends: sinus-bone
only: E4
