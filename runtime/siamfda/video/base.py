from siamfda.video.source import DEFAULT_RATE, TimedFrame

Shot = TimedFrame
__all__ = ["DEFAULT_RATE", "Shot"]
