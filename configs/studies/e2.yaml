# E2 of sinus-bone.
extends: sinus-bone
only: E2
