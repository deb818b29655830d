//! F0500 to F0599: kernel loops and array expressions.

codes! {
    500 NOT_A_PARALLEL_LOOP "A kernel loop directive is not followed by the counted loops that it names."
    501 FEWER_PARALLEL_LOOPS "An inner loop that a kernel loop directive names has to run in sequence."
    502 BRANCH_OUT_OF_KERNEL_LOOP "A statement would leave a kernel loop."
    503 HOST_ARRAY_IN_KERNEL_LOOP "A kernel loop uses an array that is in host memory."
    504 CARRIED_SCALAR "An iteration of a kernel loop needs a scalar's value from an earlier iteration."
    505 PERHAPS_CARRIED_SCALAR "An iteration of a kernel loop may use a scalar that it has not assigned."
    506 LOST_ASSIGNMENT "A kernel loop or a compute region stores a value that the host will not see."
    507 BAD_REDUCTION "A `reduce` clause does not fit its variable or its loop."
    508 ATOMIC_ON_HOST_SCALAR "A kernel loop applies an atomic function to host data."
    520 BRANCH_OUT_OF_REGION "A statement would leave a compute region, or a loop that runs in parallel."
    521 LEVEL_IN_USE "A loop or a routine needs a level of parallelism that is not free."
    522 NO_DATA_CLAUSE "A region with `default(none)` uses a variable that no clause names."
    523 UNKNOWN_EXTENT "A region needs a copy of an array whose size cannot be told."
    524 LOOP_ON_HOST "A `do concurrent` loop runs on the host, since it allocates or points data that the host uses."
}
