from tandem.streaming import supervisor


def stream(settings, stop, **k):
    supervisor.stream(settings, stop, kinds=["ratings"], **k)
