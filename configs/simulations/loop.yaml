title: The default loop against random foreground slices
budgets: [8, 16, 32, 64]
seeds: [0, 1, 2]
recipe: {steps: 600}
arms:
  - name: baseline
    recipe: {selection: foreground, pseudo_labels: none}
  - name: selection alone
    recipe: {pseudo_labels: none}
  - name: default
