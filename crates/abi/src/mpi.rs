//! The routines of MPI's C interface that take buffers, or finish with them.
//!
//! The link gives a program its own `MPI_` and `PMPI_` symbol for each row of [`ROUTINES`]. MPI's Fortran bindings end in
//! those too. Each hands its [`Entry`] and its arguments, which are all integers or addresses, to [`DISPATCHER`].

use std::ffi::c_char;
use std::sync::atomic::AtomicUsize;

/// Takes an [`Entry`], the six arguments that came in registers, and the address of the rest.
pub const DISPATCHER: &str = "fortlift_mpi_call";

#[repr(C)]
pub struct Entry {
    /// The library's routine of this name, or 0 until it has been found.
    pub next: AtomicUsize,
    pub name: *const c_char,
    /// In [`ROUTINES`].
    pub row: usize,
}

/// The position of an argument, from 0.
pub type At = usize;

pub const MAX_ARGUMENTS: usize = 13;

pub struct Routine {
    /// Without the prefix.
    pub name: &'static str,
    pub arguments: usize,
    pub buffers: &'static [Buffer],
    pub role: Role,
}

#[derive(Clone, Copy)]
pub enum Role {
    Blocking,
    /// Its last argument gets a request.
    Immediate,
    /// Its last argument gets a request, for `MPI_Start`.
    Persistent,
    Starts(Requests),
    /// It may complete any of them.
    Completes(Requests),
    /// `MPI_Request_get_status`.
    Inspects,
    /// `MPI_Request_free`.
    FreesRequest,
    /// `MPI_Type_free`.
    FreesDatatype,
    Finalises,
}

#[derive(Clone, Copy)]
pub enum Requests {
    /// The first argument points to it.
    One,
    /// The first argument is their number, and the second their array.
    Several,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub at: At,
    pub access: Access,
    pub extent: Extent,
    pub when: When,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// It may be read, or only partly written.
    Update,
    /// All of it is written. It is also read if the first argument is `MPI_IN_PLACE`.
    Result,
}

#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// Unless this rank is `MPI_PROC_NULL`.
    Peer(At),
    /// The communicator follows the root.
    Root(At),
    NotRoot(At),
}

#[derive(Clone, Copy)]
pub enum Extent {
    /// The count and the datatype.
    Count(At, At),
    /// The count for each rank, the datatype and the communicator.
    PerRank(At, At, At),
    /// The counts, which the displacements and the datatype follow, and the communicator.
    Displaced(At, At),
    /// The same with a datatype for each rank, and displacements in bytes.
    Typed(At, At),
    /// All of a scattered reduction, or this rank's share. Its counts, datatype, operation and communicator start at 2.
    Whole(Shares),
    Share(Shares),
    /// The number of bytes.
    Bytes(At),
    /// The library keeps the address, or the call alone does not tell how much it touches.
    Unknown,
}

#[derive(Clone, Copy)]
pub enum Shares {
    Equal,
    Listed,
}

use Access::{Read, Result, Update};
use Extent::{Bytes, Count, Displaced, PerRank, Share, Typed, Unknown, Whole};
use Role::{Blocking, Completes, Immediate, Persistent, Starts};
use When::{Always, NotRoot, Peer, Root};

const fn buffer(at: At, access: Access, extent: Extent, when: When) -> Buffer {
    Buffer { at, access, extent, when }
}

const fn unknown(at: At) -> Buffer {
    buffer(at, Update, Unknown, Always)
}

const SEND: Buffer = buffer(0, Read, Count(1, 2), Peer(3));
const RECEIVE: Buffer = buffer(0, Update, Count(1, 2), Peer(3));
const EXCHANGE: &[Buffer] = &[SEND, buffer(5, Update, Count(6, 7), Peer(8))];
const WHOLE_UPDATE: &[Buffer] = &[buffer(0, Update, Count(1, 2), Always)];
const BROADCAST: &[Buffer] = &[buffer(0, Read, Count(1, 2), Root(3)), buffer(0, Update, Count(1, 2), NotRoot(3))];
const CONTRIBUTION: Buffer = buffer(0, Read, Count(1, 2), Always);
const OPERAND: Buffer = buffer(0, Read, Count(2, 3), Always);
const REDUCE: &[Buffer] = &[OPERAND, buffer(1, Result, Count(2, 3), Root(5))];
const REDUCE_ALL: &[Buffer] = &[OPERAND, buffer(1, Result, Count(2, 3), Always)];
const REDUCE_INTO: &[Buffer] = &[OPERAND, buffer(1, Update, Count(2, 3), Always)];
const REDUCE_EQUAL: &[Buffer] = &scattered_reduction(Shares::Equal);
const REDUCE_LISTED: &[Buffer] = &scattered_reduction(Shares::Listed);
const GATHER: &[Buffer] = &[CONTRIBUTION, buffer(3, Result, PerRank(4, 5, 7), Root(6))];
const GATHER_V: &[Buffer] = &[CONTRIBUTION, buffer(3, Result, Displaced(4, 8), Root(7))];
const GATHER_ALL: &[Buffer] = &[CONTRIBUTION, buffer(3, Result, PerRank(4, 5, 6), Always)];
const GATHER_ALL_V: &[Buffer] = &[CONTRIBUTION, buffer(3, Result, Displaced(4, 7), Always)];
const SCATTER: &[Buffer] = &[buffer(0, Read, PerRank(1, 2, 7), Root(6)), buffer(3, Result, Count(4, 5), Always)];
const SCATTER_V: &[Buffer] = &[buffer(0, Read, Displaced(1, 8), Root(7)), buffer(4, Result, Count(5, 6), Always)];
const TO_ALL: &[Buffer] = &[buffer(0, Read, PerRank(1, 2, 6), Always), buffer(3, Result, PerRank(4, 5, 6), Always)];
const TO_ALL_V: &[Buffer] = &[buffer(0, Read, Displaced(1, 8), Always), buffer(4, Result, Displaced(5, 8), Always)];
const TO_ALL_W: &[Buffer] = &[buffer(0, Read, Typed(1, 8), Always), buffer(4, Result, Typed(5, 8), Always)];
const PACK: &[Buffer] = &[CONTRIBUTION, buffer(3, Update, Bytes(4), Always)];
const UNPACK: &[Buffer] = &[buffer(0, Read, Bytes(1), Always), buffer(3, Update, Count(4, 5), Always)];
const TO_FILE: &[Buffer] = &[buffer(1, Read, Count(2, 3), Always)];
const TO_FILE_AT: &[Buffer] = &[buffer(2, Read, Count(3, 4), Always)];
const FROM_FILE: &[Buffer] = &[buffer(1, Update, Count(2, 3), Always)];
const FROM_FILE_AT: &[Buffer] = &[buffer(2, Update, Count(3, 4), Always)];
const KEPT: &[Buffer] = &[unknown(0)];
const FIRST_TWO: &[Buffer] = &[unknown(0), unknown(1)];
const NEIGHBOURS: &[Buffer] = &[unknown(0), unknown(3)];
const NEIGHBOURS_V: &[Buffer] = &[unknown(0), unknown(4)];

const fn scattered_reduction(shares: Shares) -> [Buffer; 2] {
    [buffer(0, Read, Whole(shares), Always), buffer(1, Result, Share(shares), Always)]
}

macro_rules! routines {
    ($($($name:ident)+, $arguments:literal, $buffers:expr, $role:expr;)*) => {
        &[$($(Routine { name: stringify!($name), arguments: $arguments, buffers: $buffers, role: $role },)+)*]
    };
}

pub const ROUTINES: &[Routine] = routines! {
    Send Bsend Rsend Ssend, 6, &[SEND], Blocking;
    Isend Ibsend Irsend Issend, 7, &[SEND], Immediate;
    Send_init Bsend_init Rsend_init Ssend_init, 7, &[SEND], Persistent;
    Recv, 7, &[RECEIVE], Blocking;
    Irecv, 7, &[RECEIVE], Immediate;
    Recv_init, 7, &[RECEIVE], Persistent;
    Mrecv, 5, WHOLE_UPDATE, Blocking;
    Imrecv, 5, WHOLE_UPDATE, Immediate;
    Sendrecv, 12, EXCHANGE, Blocking;
    Sendrecv_replace, 9, WHOLE_UPDATE, Blocking;

    Bcast, 5, BROADCAST, Blocking;
    Ibcast, 6, BROADCAST, Immediate;
    Reduce, 7, REDUCE, Blocking;
    Ireduce, 8, REDUCE, Immediate;
    Allreduce Scan, 6, REDUCE_ALL, Blocking;
    Iallreduce Iscan, 7, REDUCE_ALL, Immediate;
    Exscan, 6, REDUCE_INTO, Blocking;
    Iexscan, 7, REDUCE_INTO, Immediate;
    Reduce_local, 5, REDUCE_INTO, Blocking;
    Reduce_scatter, 6, REDUCE_LISTED, Blocking;
    Ireduce_scatter, 7, REDUCE_LISTED, Immediate;
    Reduce_scatter_block, 6, REDUCE_EQUAL, Blocking;
    Ireduce_scatter_block, 7, REDUCE_EQUAL, Immediate;
    Gather, 8, GATHER, Blocking;
    Igather, 9, GATHER, Immediate;
    Gatherv, 9, GATHER_V, Blocking;
    Igatherv, 10, GATHER_V, Immediate;
    Allgather, 7, GATHER_ALL, Blocking;
    Iallgather, 8, GATHER_ALL, Immediate;
    Allgatherv, 8, GATHER_ALL_V, Blocking;
    Iallgatherv, 9, GATHER_ALL_V, Immediate;
    Scatter, 8, SCATTER, Blocking;
    Iscatter, 9, SCATTER, Immediate;
    Scatterv, 9, SCATTER_V, Blocking;
    Iscatterv, 10, SCATTER_V, Immediate;
    Alltoall, 7, TO_ALL, Blocking;
    Ialltoall, 8, TO_ALL, Immediate;
    Alltoallv, 9, TO_ALL_V, Blocking;
    Ialltoallv, 10, TO_ALL_V, Immediate;
    Alltoallw, 9, TO_ALL_W, Blocking;
    Ialltoallw, 10, TO_ALL_W, Immediate;

    Pack, 7, PACK, Blocking;
    Unpack, 7, UNPACK, Blocking;
    File_write File_write_all File_write_shared File_write_ordered, 5, TO_FILE, Blocking;
    File_iwrite File_iwrite_all File_iwrite_shared, 5, TO_FILE, Immediate;
    File_write_at File_write_at_all, 6, TO_FILE_AT, Blocking;
    File_iwrite_at File_iwrite_at_all, 6, TO_FILE_AT, Immediate;
    File_read File_read_all File_read_shared File_read_ordered, 5, FROM_FILE, Blocking;
    File_iread File_iread_all File_iread_shared, 5, FROM_FILE, Immediate;
    File_read_at File_read_at_all, 6, FROM_FILE_AT, Blocking;
    File_iread_at File_iread_at_all, 6, FROM_FILE_AT, Immediate;

    Neighbor_allgather Neighbor_alltoall, 7, NEIGHBOURS, Blocking;
    Ineighbor_allgather Ineighbor_alltoall, 8, NEIGHBOURS, Immediate;
    Neighbor_allgatherv, 8, NEIGHBOURS, Blocking;
    Ineighbor_allgatherv, 9, NEIGHBOURS, Immediate;
    Neighbor_alltoallv Neighbor_alltoallw, 9, NEIGHBOURS_V, Blocking;
    Ineighbor_alltoallv Ineighbor_alltoallw, 10, NEIGHBOURS_V, Immediate;
    Win_create, 6, KEPT, Blocking;
    Put Get, 8, KEPT, Blocking;
    Rput Rget, 9, KEPT, Immediate;
    Accumulate, 9, KEPT, Blocking;
    Raccumulate, 10, KEPT, Immediate;
    Get_accumulate, 12, NEIGHBOURS, Blocking;
    Rget_accumulate, 13, NEIGHBOURS, Immediate;
    Fetch_and_op, 7, FIRST_TWO, Blocking;
    Compare_and_swap, 7, &[unknown(0), unknown(1), unknown(2)], Blocking;
    Buffer_attach, 2, KEPT, Blocking;
    Pack_external Unpack_external, 7, &[unknown(1), unknown(4)], Blocking;
    Win_attach File_write_all_end File_write_at_all_end File_write_ordered_end, 3, &[unknown(1)], Blocking;
    File_read_all_end File_read_at_all_end File_read_ordered_end, 3, &[unknown(1)], Blocking;
    File_write_all_begin File_write_ordered_begin File_read_all_begin File_read_ordered_begin, 4, &[unknown(1)], Blocking;
    File_write_at_all_begin File_read_at_all_begin, 5, &[unknown(2)], Blocking;

    // MPI 4. None of these is staged, so their requests need no record.
    Isendrecv, 12, &[unknown(0), unknown(5)], Blocking;
    Isendrecv_replace Psend_init Precv_init, 9, KEPT, Blocking;
    Bcast_init, 7, KEPT, Blocking;
    Allreduce_init Scan_init Exscan_init Reduce_scatter_init Reduce_scatter_block_init, 8, FIRST_TWO, Blocking;
    Reduce_init, 9, FIRST_TWO, Blocking;
    Allgather_init Alltoall_init Neighbor_allgather_init Neighbor_alltoall_init, 9, NEIGHBOURS, Blocking;
    Gather_init Scatter_init Allgatherv_init Neighbor_allgatherv_init, 10, NEIGHBOURS, Blocking;
    Gatherv_init, 11, NEIGHBOURS, Blocking;
    Scatterv_init Alltoallv_init Alltoallw_init Neighbor_alltoallv_init Neighbor_alltoallw_init, 11, NEIGHBOURS_V, Blocking;
    Bcast_c Mrecv_c Imrecv_c, 5, KEPT, Blocking;
    Send_c Bsend_c Rsend_c Ssend_c Ibcast_c, 6, KEPT, Blocking;
    Recv_c Irecv_c Isend_c Ibsend_c Irsend_c Issend_c Recv_init_c Send_init_c, 7, KEPT, Blocking;
    Sendrecv_replace_c, 9, KEPT, Blocking;
    Sendrecv_c, 12, &[unknown(0), unknown(5)], Blocking;
    Allreduce_c Scan_c Exscan_c Reduce_scatter_c Reduce_scatter_block_c, 6, FIRST_TWO, Blocking;
    Reduce_c Iallreduce_c, 7, FIRST_TWO, Blocking;
    Ireduce_c, 8, FIRST_TWO, Blocking;
    Allgather_c Alltoall_c, 7, NEIGHBOURS, Blocking;
    Gather_c Scatter_c Allgatherv_c Iallgather_c Ialltoall_c, 8, NEIGHBOURS, Blocking;
    Gatherv_c Igather_c Iscatter_c, 9, NEIGHBOURS, Blocking;
    Scatterv_c Alltoallv_c Alltoallw_c, 9, NEIGHBOURS_V, Blocking;

    Start, 1, &[], Starts(Requests::One);
    Startall, 2, &[], Starts(Requests::Several);
    Wait, 2, &[], Completes(Requests::One);
    Test, 3, &[], Completes(Requests::One);
    Waitall, 3, &[], Completes(Requests::Several);
    Waitany Testall, 4, &[], Completes(Requests::Several);
    Waitsome Testany Testsome, 5, &[], Completes(Requests::Several);
    Request_get_status, 3, &[], Role::Inspects;
    Request_free, 1, &[], Role::FreesRequest;
    Type_free, 1, &[], Role::FreesDatatype;
    Finalize, 0, &[], Role::Finalises;
};
