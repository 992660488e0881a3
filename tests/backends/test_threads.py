"""The choice between one thread and several, on made-up times."""

from siamfda.backends.onnxruntime.threads import ThreadChoice


def share_alone(choice, runs, together, alone=4.0):
    counts = []
    for _ in range(runs):
        counts.append(threads := choice.threads)
        choice.record(threads, alone if threads == 1 else together)
    return counts.count(1) / runs


def test_threads_give_way_while_the_cores_are_taken_and_then_return():
    choice = ThreadChoice(4)
    assert share_alone(choice, 1000, together=2.0) == 0
    assert share_alone(choice, 4000, together=9.0) > 0.95
    share_alone(choice, 600, together=2.0)
    assert share_alone(choice, 1000, together=2.0) == 0


def test_one_thread_is_tried_only_once_where_it_is_slower():
    choice = ThreadChoice(4)
    share_alone(choice, 9, together=1.0)
    assert share_alone(choice, 400, together=2.0) > 0
    assert share_alone(choice, 1000, together=2.0) == 0


def test_a_brief_disturbance_costs_few_runs_on_one_thread():
    choice = ThreadChoice(4)
    for _ in range(5):
        share_alone(choice, 18, together=2.0)
        share_alone(choice, 9, together=9.0)
        assert 0 < share_alone(choice, 99, together=2.0) < 0.1
