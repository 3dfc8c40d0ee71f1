//! The calls on operations.

use core::ffi::c_int;

use super::blocks::{Type, apart};
use super::widths::widths;
use crate::call::call;
use crate::collective::arithmetic::{NO_OP, REPLACE, is_predefined};
use crate::collective::{Callback, Function, Operation, Operator};
use crate::datatype::Message;
use crate::error::{Class, Error};
use crate::ffi::{Address, Ptr, natural};
use crate::table::{Entry, Handle, Shared};

type Op = Handle<Operation>;

const NULL: Op = Handle::new(0x20);

widths! {
    fn MPI_Reduce_local(
        input: Address,
        output: Address,
        count: Count,
        datatype: Type,
        op: Op,
    ) -> c_int {
        call(NAME, || {
            let (left, right) =
                (Message::new(input, count, datatype)?, Message::new(output, count, datatype)?);
            apart(&left, &right)?;
            let operator = Operator::new(op, datatype, left.layout())?;
            // SAFETY: the buffers are the caller's.
            unsafe { operator.apply(&left, &right, natural(count)?) };
            Ok(())
        })
    }
}

fn create(name: &'static str, function: Option<Function>, commutes: c_int, op: Ptr<Op>) -> c_int {
    call(name, || {
        let function = function.ok_or(Error::Call(Class::Arg, "the function is null"))?;
        op.cell()?.set(Shared::new(Operation::new(function, commutes != 0))?.publish());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Op_create(
    function: Option<Callback<c_int>>,
    commutes: c_int,
    op: Ptr<Op>,
) -> c_int {
    create("MPI_Op_create", function.map(Function::Plain), commutes, op)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Op_create_c(
    function: Option<Callback<i64>>,
    commutes: c_int,
    op: Ptr<Op>,
) -> c_int {
    create("MPI_Op_create_c", function.map(Function::Large), commutes, op)
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Op_free(op: Ptr<Op>) -> c_int {
    call("MPI_Op_free", || {
        Entry::find(op.cell()?.get())?.withdraw();
        op.set(NULL)
    })
}

#[unsafe(no_mangle)]
extern "C" fn PMPI_Op_commutative(op: Op, commutes: Ptr<c_int>) -> c_int {
    call("MPI_Op_commutative", || {
        let is_ordered = matches!(op.0, REPLACE | NO_OP);
        commutes.set((!is_ordered && (is_predefined(op.0) || Entry::find(op)?.commutes)).into())
    })
}
