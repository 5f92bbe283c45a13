# E3 of sinus-bone.
extends: sinus-bone
only: E3
