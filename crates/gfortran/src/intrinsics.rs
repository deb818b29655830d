//! gfortran's intrinsic functions that fortlift's analysis takes for external functions.

const FUNCTIONS: &str = "access babs bbclr bbits bbset bbtest besjn besyn biand bieor bior bitest bjtest bktest bmod \
    bnot bshft bshftc ccotan chdir chmod complex cotand ctime dacosd dasind datan2d datand dbesjn dbesyn dcotan dcotand \
    dtime etime failed_images fdate fget fgetc floati floatj floatk fnum fput fputc fstat ftell get_team getcwd getgid \
    getpid getuid hostnm iargc ierrno iiabs iiand iibclr iibits iibset iieor iior iishft iishftc image_index \
    image_status imod inot int2 irand isatty jiabs jiand jibclr jibits jibset jieor jior jishft jishftc jmod jnot kiabs \
    kiand kibclr kibits kibset kieor kill kior kishft kishftc kmod knot lcobound link long lstat malloc mclock mclock8 \
    num_images out_of_range ran rand reduce rename secnds second short signal stat stopped_images symlnk system \
    team_number this_image time time8 ttynam ucobound umask unlink zcotan";

/// Whether gfortran resolves a function `name` that has only a type declaration to one of those intrinsics.
pub fn is_extension_function(name: &str) -> bool {
    FUNCTIONS.split_ascii_whitespace().any(|function| function == name)
}
