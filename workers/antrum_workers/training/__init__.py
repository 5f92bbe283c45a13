"""Planning a model and fitting it. Arrays in, weights out: nothing here knows Ray, MLflow or the ledger."""
