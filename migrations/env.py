"""Alembic's entry point. `antrum.ledger.database` hands it an open transaction."""

from alembic import context

from antrum.ledger.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata, render_as_batch=True)
context.run_migrations()
