"""How many cores this process should keep busy."""


def available_cores() -> int:
    """Honours affinity, a container's quota, and the share that a sweep gives each job."""
    from joblib import cpu_count  # Slow to import, and not every stage asks.

    return int(cpu_count())
