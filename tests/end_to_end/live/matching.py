"""Which requests a fault applies to."""

from tests.support.proxy import Exchange, Match


def anything(_: Exchange) -> bool:
    return True


def reads(*resources: str) -> Match:
    return lambda each: each.resource in resources


def watches(*resources: str) -> Match:
    return lambda each: each.is_watch and each.resource in resources


def lists(*resources: str) -> Match:
    return lambda each: not each.is_watch and each.resource in resources


def kopf_watch(each: Exchange) -> bool:
    return each.from_kopf and each.is_watch


def status_writes(each: Exchange) -> bool:
    return each.method == "PATCH"
