"""The page's one list of functions. Every view, and both sides of a diff, refer to a function by its place in it."""

from typing import Any

from aps5conv.api import Function
from aps5conv_plugins.outputs.flamegraph import colours
from aps5conv_plugins.outputs.flamegraph.labels import label_of
from aps5conv_plugins.outputs.remarks import shared_code
from aps5conv_plugins.outputs.tables import Strings

Json = dict[str, Any]


class FunctionList(dict[Function, int]):
    """Looking a function up adds it, and gives its index."""

    def __missing__(self, function: Function) -> int:
        self[function] = index = len(self)
        return index

    def data(self) -> Json:
        has_modules = any(function.module for function in self)
        palette, modules = Strings(), Strings()
        columns = {
            "spelling": [function.spelling for function in self],
            "label": list(map(label_of, self)),
            "module": [modules[function.module.name] if function.module else -1 for function in self],
            "colour": [palette[colours.of_function(function, has_modules=has_modules)] for function in self],
            "remark": {index: next(shared_code([function])) for function, index in self.items() if function.aliases},
            "unlisted": next((index for function, index in self.items() if function.symbol == "[unlisted]"), -1),
        }
        return {"functions": columns, "modules": list(modules), "palette": list(palette)}
