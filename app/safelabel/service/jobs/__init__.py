"""The queue, the workers, and the steps of a job."""
