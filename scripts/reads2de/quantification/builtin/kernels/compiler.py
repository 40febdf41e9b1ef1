"""Decorators for helpers that are optimized only as part of the kernel that calls them.

numba optimizes each function together with all of its callees, and generates machine code for it.
With calls nested ten deep, as here, that repeats most of the work ten times.

These helpers and kernels cannot use slices or negative indexes.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, cast

from llvmlite.binding import Linkage
from numba.core import ir, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import GenericRewrites
from numba.extending import intrinsic, register_jitable


@intrinsic
def _make_unsigned(typing_context: Any, index: Any) -> Any:
    """Cast an integer, or a tuple of integers."""
    is_tuple = isinstance(index, types.BaseTuple)
    unsigned = types.UniTuple(types.uint64, len(index)) if is_tuple else types.uint64

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.cast(builder, args[0], index, unsigned)

    return unsigned(index), generate_code


@register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndexPass(FunctionPass):
    """Make every subscript unsigned, which removes numba's code for negative indexes."""

    _name = "reads2de_unsigned_index"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                loc = statement.loc
                node = statement.value if isinstance(statement, ir.Assign) else statement
                if isinstance(node, ir.SetItem) or getattr(node, "op", None) == "getitem":
                    function, index = block.scope.make_temp(loc), block.scope.make_temp(loc)
                    call = ir.Expr.call(function, [node.index], (), loc)
                    block.append(ir.Assign(ir.Global("cast", _make_unsigned, loc), function, loc))
                    block.append(ir.Assign(call, index, loc))
                    node.index = index
                block.append(statement)
        return True


class _UnsignedIndexCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(_UnsignedIndexPass, GenericRewrites)
        pipeline.finalize()
        return [pipeline]


class _LinkOnlyLibrary(JITCodeLibrary):
    """LLVM code that is linked into its callers and never runs by itself."""

    codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _WholeProgramLibrary(JITCodeLibrary):
    """Makes the helpers private, so that LLVM may drop their many unused arguments."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class WholeProgramCompiler(_UnsignedIndexCompiler):
    """The `pipeline_class` of a kernel that calls the helpers."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _WholeProgramLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class _LinkOnlyCompiler(_UnsignedIndexCompiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


def _register_helper(function: Callable[..., Any], is_inlined: bool) -> Any:
    return register_jitable(
        pipeline_class=_LinkOnlyCompiler,
        forceinline=is_inlined,
        error_model="numpy",
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )(function)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, _register_helper(function, is_inlined=True))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, _register_helper(function, is_inlined=False))
