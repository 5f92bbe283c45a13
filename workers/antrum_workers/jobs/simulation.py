"""A simulation's driver: each arm and seed is a Ray task, kept under a digest of all that decides it."""

from importlib.metadata import version

from antrum.errors import AntrumError
from antrum.experiments.simulation import RUN, RUNS, Run, Simulation
from antrum.ledger import jobs
from antrum.services import Services
from antrum.submitting import Progress
from antrum_workers.jobs.messages import ReplayOrder
from antrum_workers.jobs.tasks import Tasks


def run(services: Services, job: jobs.Job, simulation: Simulation, tasks: Tasks) -> tuple[list[Run], int]:
    """Seed by seed and then arm by arm, and how many of their rounds an earlier job had finished."""
    store, orders, rounds = services.store, [], len(simulation.budgets)
    for recipe in (simulation.recipe_of(arm, seed) for seed in simulation.seeds for arm in simulation.arms):
        order = ReplayOrder(
            job=job.id,
            recipe=recipe,
            store=store.url,
            snapshot=job.snapshot,
            threads=tasks.threads,
            encoder=job.request.weights.get(recipe.encoder_weights or ""),
            scored=job.request.scored or "",
            budgets=simulation.budgets,
            validation_share=services.settings.validation_share,
        )
        deciding = order.model_dump(mode="json", exclude={"job", "store", "threads"})
        orders.append(order.model_copy(update={"key": store.put_json([version("antrum"), deciding])}))

    def so_far() -> list[Run]:
        return [RUN.validate_python(store.peek(RUNS, order.key) or {}) for order in orders]

    def tick() -> None:
        done = sum(len(run.rounds) for run in so_far())
        store.post(job.id, "progress", vars(Progress("replaying the loop", done / (rounds * len(orders)))))

    resumed = sum(len(run.rounds) for run in so_far())
    left = {order.key: order for order, run in zip(orders, so_far(), strict=True) if len(run.rounds) < rounds}
    ended = tasks.run("antrum_workers.jobs.replay:replay", [*left.values()], tick)
    errors = {[*left][number]: str(result) for number, result in ended if isinstance(result, AntrumError)}
    return [Run(run.rounds, run.queued, errors.get(o.key)) for o, run in zip(orders, so_far(), strict=True)], resumed
