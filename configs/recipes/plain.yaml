# Sun et al.'s way to learn from the pool: the teacher's hard labels as they are.
pseudo_labels: plain
