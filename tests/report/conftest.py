import pytest

from wdc.sweep.record.ledger import open_ledger


@pytest.fixture
def ledger(wdc_home):
    with open_ledger("study") as ledger:
        yield ledger
