"""The unit's commands, one module for each so that none pays for another's imports."""
