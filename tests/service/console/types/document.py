"""Prints the OpenAPI document from which the console's types are generated.

It is the published document, with the routes that only the console calls and a catalogue's fields.
"""

import json

from fastapi import FastAPI

from workup.catalogue import Catalogue
from workup_service import web
from workup_service.routes import ROUTERS, console


def document():
    app = FastAPI()
    for router in ROUTERS:
        if router is not console.router:
            router.include_in_schema = True
            for route in router.routes:
                route.include_in_schema = "HEAD" not in route.methods
            app.include_router(router)
    described = web.complete(app.openapi(), {})
    catalogue = Catalogue.model_json_schema(
        mode="serialization", ref_template="#/components/schemas/Catalogue{model}"
    )
    schemas = described["components"]["schemas"]
    schemas |= {f"Catalogue{name}": part for name, part in catalogue.pop("$defs").items()}
    schemas["ModelDetail"]["properties"]["catalogue"] = catalogue
    return described


if __name__ == "__main__":
    print(json.dumps(document()))
