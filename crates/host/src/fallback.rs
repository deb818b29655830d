//! The statements of a compute construct, for when it runs on the host.

use fortlift_diagnostics::Span;
use fortlift_sema::{Expr, ExprKind, Intrinsic};

use crate::generator::Generator;

impl Generator<'_> {
    /// Rewrites the statements of the compute construct at `head` if gfortran may miscompile one of them.
    pub(crate) fn rewrite_host_fallback(&mut self, head: Span) {
        let Some(body) = self.program.written_regions.get(&head) else { return };
        let mut may_be_miscompiled = |part: &Expr| match &part.kind {
            ExprKind::Var(id) => self.selectors.contains_key(id),
            ExprKind::Intrinsic(intrinsic, _) => {
                use Intrinsic::*;
                matches!(intrinsic, Findloc | Matmul | Maxloc | Maxval | Minloc | Minval)
            }
            _ => false,
        };
        let (mut is_affected, mut has_device_data) = (false, false);
        for stmt in body {
            stmt.walk(&mut |stmt| {
                for expr in stmt.exprs() {
                    is_affected |= expr.any(&mut may_be_miscompiled);
                    has_device_data |= expr.any(&mut |part| self.is_device(part));
                }
            });
        }
        // Device data here is that of `host_data`, which is the host's own when the region runs on the host.
        if is_affected && !has_device_data {
            self.statements(body);
        }
    }
}
