import pytest

from bayplan.model.errors import BayplanError
from bayplan.overflow.errands import Answer, OvertakenError, sweep, tend
from bayplan.overflow.job import TICKET
from tests.support.overflow import NOW, PEER, original, twin


def test_only_the_api_servers_own_404_says_that_a_copy_is_gone():
    errand = tend("default", "train", PEER, lambda: NOW)
    next(errand)
    assert errand.send(Answer(200, original("started").fields)).action == "get copy"
    with pytest.raises(OvertakenError):
        errand.send(Answer(404, {}))


def test_a_copy_is_kept_while_its_ticket_cannot_be_read():
    errand = sweep(twin(fence=1), PEER)
    next(errand)
    with pytest.raises(BayplanError, match="left alone"):
        errand.send(Answer(200, original(status={"conditions": [{"type": TICKET, "message": "{"}]}).fields))


def test_a_job_is_left_to_its_own_cluster_whatever_that_is_called():
    errand = tend("default", "train", PEER._replace(id="rebuilt"), lambda: NOW)
    next(errand)
    with pytest.raises(StopIteration):
        errand.send(Answer(200, original("started").fields))
