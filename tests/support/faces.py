"""An import-linter contract: a folder is entered only through its `__init__`."""

from importlinter import Contract, ContractCheck, output


class ThroughFaces(Contract):
    def check(self, graph, verbose):
        roots = self.session_options["root_packages"]
        reaches = []
        for module in sorted(graph.modules):
            folder = module.rpartition(".")[0]
            # Files at the top of a package, and subfolders, are open to everyone above them.
            if not folder or folder in roots or graph.find_children(module):
                continue
            for importer in sorted(graph.find_modules_that_directly_import(module)):
                if not f"{importer}.".startswith(f"{folder}."):
                    reaches.append(f"{importer} imports {module}. Import from {folder} instead.")
        return ContractCheck(kept=not reaches, metadata={"reaches": reaches})

    def render_broken_contract(self, check):
        for reach in check.metadata["reaches"]:
            output.print_error(reach)
