# E1 of sinus-bone.
extends: sinus-bone
only: E1
