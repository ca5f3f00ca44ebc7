import pytest

from tests.fleet.shores import any_store, postgresql, store
from tests.pages.boat import Boat
from tests.pages.browser import CHROMIUM, SIZES, chromium, visitor

__all__ = ["any_store", "postgresql", "store"]


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with chromium() as browser:
        yield browser


@pytest.fixture(params=SIZES)
def page(request, browser):
    with visitor(browser, request.param) as page:
        yield page


@pytest.fixture
def phone(browser):
    with visitor(browser, "phone") as page:
        yield page


@pytest.fixture
def boat(tmp_path):
    with Boat(tmp_path / "unit") as boat:
        yield boat
