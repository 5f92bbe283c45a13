title: The default loop against random foreground slices
budgets: [16, 32, 64, 128]
seeds: [0, 1, 2]
recipe: {steps: 300}
arms:
  - name: baseline
    recipe: {selection: foreground, pseudo_labels: none}
  - name: pseudo labels alone
    recipe: {selection: foreground}
  - name: default
