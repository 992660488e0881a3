"""The published tracker's Kalman filter: constant velocity, Q = 0.4 I, R = I."""

from dataclasses import dataclass

PROCESS_NOISE = 0.4
MEASUREMENT_NOISE = 1.0


@dataclass
class Kalman:
    """The two axes share one covariance, so a point is a complex number, x + yj, and a step is a frame."""

    position: complex
    velocity: complex = 0j
    position_variance: float = 0.0
    covariance: float = 0.0
    velocity_variance: float = 0.0

    def correct(self, measured: complex) -> None:
        total = self.position_variance + MEASUREMENT_NOISE
        position_gain, velocity_gain = self.position_variance / total, self.covariance / total
        error = measured - self.position
        self.position += position_gain * error
        self.velocity += velocity_gain * error
        self.velocity_variance -= velocity_gain * self.covariance
        self.covariance *= 1 - position_gain
        self.position_variance *= 1 - position_gain

    def predict(self) -> None:
        self.position += self.velocity
        self.position_variance += 2 * self.covariance + self.velocity_variance + PROCESS_NOISE
        self.covariance += self.velocity_variance
        self.velocity_variance += PROCESS_NOISE
