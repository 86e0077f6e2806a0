"""The hub's templates, native or wrapped, behind one interface."""
