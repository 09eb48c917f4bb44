from headway.core.base.bloom import CAPACITY, Bloom


def test_it_finds_all_that_it_holds_and_little_else_however_much_was_added():
    bloom, keys = Bloom(), [hash((n, 7)) for n in range(CAPACITY)]
    for key in keys:
        bloom.add(key)
    assert all(key in bloom for key in keys)
    for added in range(3):
        fresh = [hash((n, 8 + added)) for n in range(CAPACITY // 2)]
        assert sum(key in bloom for key in fresh) < len(fresh) / 30
        for key in fresh:
            bloom.add(key)
