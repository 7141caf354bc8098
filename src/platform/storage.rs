//! Where reaperd keeps files, and how it writes them.

use super::private_file;
use crate::util::encoding;
use std::{
    env,
    ffi::CString,
    fs,
    io::{self, Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown},
    },
    path::{Path, PathBuf},
};
use tempfile::{NamedTempFile, TempPath};

pub const SERVICE_RUNTIME_FOLDER: &str = "/run/reaperd";

fn from_env(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|v| !v.is_empty()).map(Into::into)
}

/// The folder that systemd hands over, or else the user's own.
fn folder(systemd: &str, xdg: &str, under_home: &str) -> Option<PathBuf> {
    from_env(systemd).or_else(|| {
        let base = from_env(xdg).or_else(|| Some(env::home_dir()?.join(under_home)))?;
        Some(base.join("reaperd"))
    })
}

pub fn cache_folder() -> Option<PathBuf> {
    folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache")
}

pub fn state_folder() -> Option<PathBuf> {
    folder("STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state")
}

pub fn runtime_folder() -> Option<PathBuf> {
    folder("RUNTIME_DIRECTORY", "XDG_RUNTIME_DIR", ".local/state")
}

/// Readers and crashes see the old file or the new one, never a part. Several processes may write at once.
pub fn write_atomically(path: &Path, contents: &[u8]) -> io::Result<()> {
    let file = temporary_beside(path, 0o644)?;
    chown_to_folder_owner(file.as_file(), path);
    Draft::fill(path, file, contents)?.put_in_place(None)
}

/// As [`write_atomically`], for a new file that only this user can read. It fails if the file exists.
pub fn create_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    Draft::fill(path, temporary_beside(path, private_file::MODE)?, contents)?.path.persist_noclobber(path)?;
    sync_folder_of(path);
    Ok(())
}

/// As [`write_atomically`], for a file in a user's folder that only the caller may write now. The old file may be kept.
pub fn replace(path: &Path, contents: &[u8], keep_as: Option<&Path>) -> io::Result<()> {
    Draft::write(path, contents)?.put_in_place(keep_as)
}

fn temporary_beside(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_folder(folder)?;
    tempfile::Builder::new().permissions(fs::Permissions::from_mode(mode)).tempfile_in(folder)
}

/// A file's next contents, synced to a temporary file beside it. Dropping the draft deletes that.
pub struct Draft {
    target: PathBuf,
    path: TempPath,
}

impl Draft {
    /// The temporary file is always `FILE.new`, so that crashes leave at most one behind. It gets the mode of the file
    /// that it replaces, and also its owner and group if that is permitted.
    pub fn write(target: &Path, contents: &[u8]) -> io::Result<Self> {
        let path = target.with_added_extension("new");
        // A leftover may be a link to anywhere.
        let _ = fs::remove_file(&path);
        let file = NamedTempFile::from_parts(fs::File::create_new(&path)?, TempPath::try_from_path(path)?);
        match fs::metadata(target) {
            Ok(old) => {
                let _ = (fchown(&file, None, Some(old.gid())), fchown(&file, Some(old.uid()), None));
                file.as_file().set_permissions(old.permissions())?;
            }
            Err(_) => chown_to_folder_owner(file.as_file(), target),
        }
        Self::fill(target, file, contents)
    }

    fn fill(target: &Path, mut file: NamedTempFile, contents: &[u8]) -> io::Result<Self> {
        file.as_file_mut().write_all(contents)?;
        file.as_file().sync_all().map(|()| Self { target: target.into(), path: file.into_temp_path() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn put_in_place(self, keep_as: Option<&Path>) -> io::Result<()> {
        keep_as.filter(|_| self.target.exists()).map_or(Ok(()), |kept| fs::rename(&self.target, kept))?;
        self.path.persist(&self.target)?;
        sync_folder_of(&self.target);
        Ok(())
    }

    /// As [`Self::put_in_place`], but the target exists at every moment. Returns whether the old file was kept, which
    /// not every file system allows.
    pub fn swap_into_place(self, keep_as: &Path) -> io::Result<bool> {
        let [from, to] = [self.path(), &self.target].map(|path| CString::new(path.as_os_str().as_bytes()));
        let (from, to, cwd) = (from?, to?, libc::AT_FDCWD);
        // SAFETY: both paths are C strings that outlive the call. The C library has no wrapper before glibc 2.28.
        if unsafe { libc::syscall(libc::SYS_renameat2, cwd, from.as_ptr(), cwd, to.as_ptr(), libc::RENAME_EXCHANGE) }
            != 0
        {
            return self.put_in_place(None).map(|()| false);
        }
        let is_kept = fs::rename(self.path(), keep_as).is_ok();
        sync_folder_of(&self.target);
        Ok(is_kept)
    }
}

/// Keeps a run as root from locking the folder's owner out. For other users it fails, which is harmless.
fn chown_to_folder_owner(new: &fs::File, path: &Path) {
    let _ =
        fs::metadata(path.with_file_name(".")).and_then(|folder| fchown(new, Some(folder.uid()), Some(folder.gid())));
}

/// Creates the folder and any missing parents. Each new one gets the owner of its parent.
pub fn create_folder(path: &Path) -> io::Result<()> {
    let missing = Vec::from_iter(path.ancestors().take_while(|folder| *folder != "" && !folder.exists()));
    fs::create_dir_all(path)?;
    for folder in missing.into_iter().rev() {
        let opened = fs::File::options().read(true).custom_flags(libc::O_DIRECTORY | libc::O_NOFOLLOW).open(folder);
        chown_to_folder_owner(&opened?, folder);
    }
    Ok(())
}

/// Opens the file to append and to read. A new file gets the folder's owner.
pub fn open_to_append(path: &Path) -> io::Result<fs::File> {
    open_or_create(fs::File::options().read(true), path)
}

/// Opens or creates a lock file. A new file gets the folder's owner.
pub fn open_to_lock(path: &Path) -> io::Result<fs::File> {
    open_or_create(&mut fs::File::options(), path)
}

fn open_or_create(options: &mut fs::OpenOptions, path: &Path) -> io::Result<fs::File> {
    let new = options.append(true).create(true).clone().create_new(true).open(path);
    new.inspect(|file| chown_to_folder_owner(file, path)).or_else(|_| options.open(path))
}

pub fn is_same_file(file: &fs::File, path: &Path) -> bool {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    file.metadata().is_ok_and(|metadata| path.metadata().map(identity).ok() == Some(identity(metadata)))
}

/// Enough of a file's start to tell its encoding.
fn start_of(file: &fs::File) -> io::Result<Vec<u8>> {
    let mut start = vec![0; file.metadata()?.len().min(3) as usize];
    file.read_exact_at(&mut start, 0).map(|()| start)
}

pub fn is_utf16(path: &Path) -> bool {
    open_plain_file(path).and_then(|file| start_of(&file)).is_ok_and(|start| encoding::is_utf16(&start))
}

pub fn ends_mid_line(file: &fs::File) -> io::Result<bool> {
    let (length, start) = (file.metadata()?.len(), start_of(file)?);
    let newline = encoding::encode_like(&start, b"\n");
    let mut end = newline.to_vec();
    if length > encoding::mark_of(&start).len() as u64 {
        file.read_exact_at(&mut end, length.saturating_sub(newline.len() as u64))?;
    }
    Ok(end != *newline)
}

/// Appends lines in the file's own encoding. They start on a line of their own, even if a crash cut the last one short.
pub fn append_lines(mut file: &fs::File, lines: &[u8]) -> io::Result<()> {
    let start = start_of(file)?;
    if ends_mid_line(file)? {
        file.write_all(&encoding::encode_like(&start, b"\n"))?;
    }
    file.write_all(&encoding::encode_like(&start, lines))
}

/// The space that an unprivileged user may still use on the folder's file system.
pub fn free_bytes(folder: &Path) -> io::Result<u64> {
    let disk = nix::sys::statvfs::statvfs(folder)?;
    Ok(disk.blocks_available().saturating_mul(disk.fragment_size()))
}

/// A power cut can undo a rename until the folder is synced. Not every file system can sync one.
pub fn sync_folder_of(path: &Path) {
    let _ = fs::File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all());
}

/// As [`read_text`], but refuses a pipe or a device, which might never answer.
pub fn read_plain_file(path: &Path, limit: u64) -> io::Result<String> {
    encoding::decode(&read_plain_bytes(path, limit)?)
}

pub fn read_plain_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    read_bytes(&open_plain_file(path)?, limit)
}

pub fn open_plain_file(path: &Path) -> io::Result<fs::File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    fs::File::open(path)
}

/// Reads a text file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    encoding::decode(&read_bytes(&fs::File::open(path)?, limit)?)
}

pub fn read_bytes(file: &fs::File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over {limit} bytes long")));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appended_lines_take_the_files_encoding_and_a_line_of_their_own() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        for (before, after) in [
            (&b""[..], &b"b\n"[..]),
            (b"a", b"a\nb\n"),
            (b"\xef\xbb\xbf", b"\xef\xbb\xbfb\n"),
            (b"\xff\xfe", b"\xff\xfeb\0\n\0"),
            (b"\xff\xfea\0\n\0", b"\xff\xfea\0\n\0b\0\n\0"),
            (b"\xfe\xff\0a", b"\xfe\xff\0a\0\n\0b\0\n"),
        ] {
            fs::write(&path, before).unwrap();
            append_lines(&open_to_append(&path).unwrap(), b"b\n").unwrap();
            assert_eq!(fs::read(&path).unwrap(), after);
        }
    }
}
