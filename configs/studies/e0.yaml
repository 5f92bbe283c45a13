# E0 of sinus-bone.
extends: sinus-bone
only: E0
