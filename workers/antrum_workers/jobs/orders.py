"""What the ledger has to tell the workers of a `train` or a `round`."""

from antrum.ledger import jobs, models
from antrum.queueing import turns
from antrum.services import Services
from antrum_workers.jobs.messages import Order


def order_for(services: Services, job: jobs.Job, threads: int) -> Order:
    request, champion = job.request, services.registry.champion()
    with services.ledger.read() as db:
        known = models.listed(db)
        waiting = turns(db, request.recipe, len(known)) if job.kind == "round" else []
    return Order(
        job=job.id,
        recipe=request.recipe,
        store=services.store.url,
        snapshot=job.snapshot,
        threads=threads,
        encoder=request.weights.get(request.recipe.encoder_weights or ""),
        parent=request.start.content if request.start else known[request.parent].content if request.parent else None,
        must_continue=request.start is not None,
        foreign=request.parent is None,
        champion=(champion, known[champion].content) if champion in known else None,
        turns=waiting,
    )
