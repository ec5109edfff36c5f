"""TRPO from Keel's pieces. It trains the same weights as `keel train trpo Ant-v5`."""

import keel


class Trpo(keel.Algorithm):
    def update(self, batch: keel.Batch) -> dict[str, float]:
        advantages, _ = self.estimate_advantages(batch)  # This fits the critic too.
        surrogate = self.surrogate(advantages)
        gradient = surrogate.gradient()
        with self.fisher_product(batch) as fisher:  # Any autograd graph is freed with the block.
            direction = self.conjugate_gradients(fisher, gradient)
        step = self.line_search(direction, batch.max_kl, surrogate)
        return {"kl": step.kl, "improvement": step.improvement, "entropy": surrogate.entropy()}


if __name__ == "__main__":
    keel.train(Trpo, "Ant-v5")
