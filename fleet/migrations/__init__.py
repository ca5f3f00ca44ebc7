"""The changes that bring a shore database up to date. Alembic runs them."""
