# The same protocol, scaled down for a CPU.
extends: sinus-bone
title: Sinus bone, scaled down
recipe:
  size: small
  steps: 300
experiments:
  - name: E2
    zero_shot: {points: 6, slices: 1}
