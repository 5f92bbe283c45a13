# The same protocol, scaled down for a CPU.
extends: sinonasal
title: Sinonasal structures from few labels, scaled down
recipe:
  size: small
  steps: 450
