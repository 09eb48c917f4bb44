"""Immutable values with keyword fields. Importing `dataclasses` would add a third to the time of a short command."""

from __future__ import annotations

from typing import Any, ClassVar, Self, dataclass_transform

_set = object.__setattr__


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Record:
    """Annotations are the fields, those of base classes too, and class attributes their defaults."""

    FIELDS: ClassVar[dict[str, None]] = {}
    _names: ClassVar[frozenset[str]] = frozenset()
    _required: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        classes = [base for base in reversed(cls.__mro__) if base is not Record and issubclass(base, Record)]
        cls.FIELDS = dict.fromkeys(name for base in classes for name in base.__annotations__)
        cls._names = frozenset(cls.FIELDS)
        cls._required = frozenset(name for name in cls.FIELDS if not hasattr(cls, name))

    def __init__(self, **fields: Any) -> None:
        if not (self._names.issuperset(fields) and self._required <= fields.keys()):
            self._refuse(fields)
        _set(self, "__dict__", fields)

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """Fields that this release does not know are kept, and are stored again, as another release may need them."""
        if not cls._required <= fields.keys():
            cls._refuse({name: value for name, value in fields.items() if name in cls.FIELDS})
        record = object.__new__(cls)
        _set(record, "__dict__", fields.copy())
        return record

    def replace(self, **changes: Any) -> Self:
        if not self._names.issuperset(changes):
            self._refuse(self.as_dict() | changes)
        record = object.__new__(type(self))
        _set(record, "__dict__", self.__dict__ | changes)
        return record

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.FIELDS}

    @classmethod
    def _refuse(cls, fields: dict[str, Any]) -> None:
        if unknown := fields.keys() - cls.FIELDS.keys():
            raise TypeError(f"{cls.__name__} has no field {min(unknown)!r}")
        raise TypeError(f"{cls.__name__} needs the field {min(cls._required - fields.keys())!r}")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; use replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and self.as_dict() == other.as_dict()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.__dict__.items())})"
