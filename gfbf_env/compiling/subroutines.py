"""Functions that only compiled code calls, built at a fraction of `numba.njit`'s cost.

`njit` would optimise each one and turn it into machine code, again inside every caller, and once
more for each constant or narrow integer that it is given. Here each is translated once, and only
the kernel that calls it is optimised.
"""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

# Numba's own pipeline, less the passes for closures, `with` blocks, literals and array expressions.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    typed_passes.IRLegalization,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


def register_subroutine(function: Callable[..., Any], always_inline: bool) -> None:
    """Let compiled code call this function. All signed integers reach it as int64."""

    @functools.cache
    def translate(*arguments: Any) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model, flags.forceinline = False, "numpy", always_inline
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _UnoptimisedLibrary(contexts[1].codegen(), function.__name__)
        return _Compiler(*contexts, library, arguments, None, flags, {}).compile_extra(function)

    @functools.wraps(function)
    def signature(*arguments: Any) -> Any:
        return translate(*map(_widened, arguments)).signature

    def call(context: Any, builder: Any, typed: Any, values: Any) -> Any:
        translated = translate(*typed.args)
        context.add_linking_libs([translated.library])
        return context.call_internal(builder, translated.fndesc, typed, values)

    type_callable(function)(lambda _: signature)
    lower_builtin(function, types.VarArg(types.Any))(call)


def _widened(kind: Any) -> Any:
    kind = types.unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("subroutine")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]


class _UnoptimisedLibrary(JITCodeLibrary):
    """LLVM code that is only ever linked into other code."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
