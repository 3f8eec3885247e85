"""The spending cap, held with several requests in flight."""

from threading import Condition


class Budget:
    """Sets aside, for each request in flight, the most that one reply of its model has cost.

    Until a model has replied once, its requests go one at a time. So the cap is passed only by as
    much as the last replies cost more than any before them.
    """

    def __init__(self, cap: float | None, spent: float, dearest: dict[str, float]) -> None:
        self.cap, self.spent = cap, spent
        self._dearest = dearest
        self._flying: list[tuple[str, float]] = []
        self._settled = Condition()

    def reserve(self, model: str, least: float) -> float | None:
        """The amount set aside, or None if the cap leaves no room. `least` is the prompt's cost."""
        with self._settled:
            while True:
                amount = max(least, self._dearest.get(model, 0.0))
                if self.cap is None or self._has_room(model, amount, self.cap):
                    self._flying.append((model, amount))
                    return amount
                if not self._flying:
                    return None
                self._settled.wait()

    def _has_room(self, model: str, amount: float, cap: float) -> bool:
        if model not in self._dearest and any(name == model for name, _ in self._flying):
            return False
        return self.spent + sum(held for _, held in self._flying) + amount <= cap + 1e-12

    def settle(self, model: str, amount: float, cost: float | None) -> None:
        """Release a reservation. `cost` is None if no reply came."""
        with self._settled:
            self._flying.remove((model, amount))
            if cost is not None:
                self.spent += cost
                self._dearest[model] = max(cost, self._dearest.get(model, 0.0))
            self._settled.notify_all()
