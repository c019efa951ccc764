"""The names under which a symbol store files things, in a folder and on a server alike."""

TWO_TIER_MARKER = "index2.txt"
POINTER = "file.ptr"


def in_two_tiers(store_path: str) -> str:
    """`nt/ntdll.dll/KEY/ntdll.dll`, as a store with the marker in its root has it."""
    tier = store_path.partition("/")[0][:2]
    return f"{tier}/{store_path}" if tier.strip(". ") else store_path  # `..` would lead out of the store.


def compressed(path: str) -> str:
    """`ntdll.pd_` for `ntdll.pdb`."""
    return f"{path[:-1]}_"


def pointer_beside(store_path: str) -> str:
    return f"{store_path.rpartition('/')[0]}/{POINTER}"


def spellings(store_path: str) -> list[str]:
    """As recorded, with the name in lower case, and all in lower case. Servers that heed case have each of these."""
    folder, key, name = store_path.split("/")
    return list(dict.fromkeys([store_path, f"{folder.lower()}/{key}/{name.lower()}", store_path.lower()]))
