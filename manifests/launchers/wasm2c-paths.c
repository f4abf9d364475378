// WASI calls on the names in a folder: opening, inspecting, creating, removing and listing them.

#include "wasm2c-host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOKUP_FOLLOW = 1 };
enum { OFLAG_CREATE = 1, OFLAG_DIRECTORY = 2, OFLAG_EXCLUSIVE = 4, OFLAG_TRUNCATE = 8 };

typedef struct {
    int folder;
    char name[PATH_MAX];
} Path;

// Goes by the text alone, which stops a mistaken guest but not a hostile one.
static bool leaves_folder(const char *name) {
    if (name[0] == '/') {
        return true;
    }
    int depth = 0;
    while (*name && depth >= 0) {
        size_t length = strcspn(name, "/");
        if (length == 2 && name[0] == '.' && name[1] == '.') {
            depth--;
        } else if (length != 1 || name[0] != '.') {
            depth++;
        }
        name += length;
        name += strspn(name, "/");
    }
    return depth < 0;
}

static u32 load_path(Host *host, u32 fd, u32 at, u32 length, Path *path) {
    path->folder = descriptor_native(host, fd);
    if (path->folder < 0) {
        return WASI_EBADF;
    }
    const u8 *text = guest_bytes(host, at, length);
    if (!text) {
        return WASI_EFAULT;
    }
    if (length >= sizeof path->name) {
        return WASI_ENAMETOOLONG;
    }
    if (memchr(text, '\0', length)) {
        return WASI_EINVAL;
    }
    memcpy(path->name, text, length);
    path->name[length] = '\0';
    return leaves_folder(path->name) ? WASI_ENOTCAPABLE : WASI_SUCCESS;
}

static int open_flags(u32 lookup, u32 oflags, u64 rights, u32 fdflags) {
    int access = O_RDONLY;
    if (rights & WASI_RIGHT_WRITE && !(oflags & OFLAG_DIRECTORY)) {
        access = rights & WASI_RIGHT_READ ? O_RDWR : O_WRONLY;
    }
    return access | (lookup & LOOKUP_FOLLOW ? 0 : O_NOFOLLOW) |
           (oflags & OFLAG_CREATE ? O_CREAT : 0) | (oflags & OFLAG_DIRECTORY ? O_DIRECTORY : 0) |
           (oflags & OFLAG_EXCLUSIVE ? O_EXCL : 0) | (oflags & OFLAG_TRUNCATE ? O_TRUNC : 0) |
           (fdflags & WASI_FDFLAG_APPEND ? O_APPEND : 0) |
           (fdflags & WASI_FDFLAG_NONBLOCK ? O_NONBLOCK : 0) |
           (fdflags & WASI_FDFLAG_DSYNC ? O_DSYNC : 0) |
           (fdflags & (WASI_FDFLAG_RSYNC | WASI_FDFLAG_SYNC) ? O_SYNC : 0);
}

u32 WASI_CALL(path_open)(Host *host, u32 fd, u32 lookup, u32 at, u32 length, u32 oflags, u64 rights,
                         u64 inherited_rights, u32 fdflags, u32 opened_at) {
    (void)inherited_rights;
    Path path;
    u32 error = load_path(host, fd, at, length, &path);
    if (error) {
        return error;
    }
    if (!guest_bytes(host, opened_at, sizeof(u32))) {
        return WASI_EFAULT;
    }
    int native = openat(path.folder, path.name, open_flags(lookup, oflags, rights, fdflags), 0666);
    if (native < 0) {
        return wasi_errno();
    }
    u32 opened;
    if (!descriptor_add(host, native, NULL, &opened)) {
        close(native);
        return WASI_ENOMEM;
    }
    return guest_store_u32(host, opened_at, opened);
}

u32 WASI_CALL(path_filestat_get)(Host *host, u32 fd, u32 lookup, u32 at, u32 length,
                                 u32 filestat_at) {
    Path path;
    u32 error = load_path(host, fd, at, length, &path);
    if (error) {
        return error;
    }
    struct stat status;
    int flags = lookup & LOOKUP_FOLLOW ? 0 : AT_SYMLINK_NOFOLLOW;
    if (fstatat(path.folder, path.name, &status, flags) < 0) {
        return wasi_errno();
    }
    return store_filestat(host, filestat_at, &status);
}

u32 WASI_CALL(path_create_directory)(Host *host, u32 fd, u32 at, u32 length) {
    Path path;
    u32 error = load_path(host, fd, at, length, &path);
    return error ? error : wasi_result(mkdirat(path.folder, path.name, 0777));
}

u32 WASI_CALL(path_remove_directory)(Host *host, u32 fd, u32 at, u32 length) {
    Path path;
    u32 error = load_path(host, fd, at, length, &path);
    return error ? error : wasi_result(unlinkat(path.folder, path.name, AT_REMOVEDIR));
}

u32 WASI_CALL(path_unlink_file)(Host *host, u32 fd, u32 at, u32 length) {
    Path path;
    u32 error = load_path(host, fd, at, length, &path);
    return error ? error : wasi_result(unlinkat(path.folder, path.name, 0));
}

u32 WASI_CALL(path_rename)(Host *host, u32 old_fd, u32 old_at, u32 old_length, u32 new_fd,
                           u32 new_at, u32 new_length) {
    Path from;
    Path to;
    u32 error = load_path(host, old_fd, old_at, old_length, &from);
    if (!error) {
        error = load_path(host, new_fd, new_at, new_length, &to);
    }
    return error ? error : wasi_result(renameat(from.folder, from.name, to.folder, to.name));
}

u32 WASI_CALL(path_readlink)(Host *host, u32 fd, u32 at, u32 length, u32 target_at, u32 capacity,
                             u32 used_at) {
    Path path;
    u32 error = load_path(host, fd, at, length, &path);
    if (error) {
        return error;
    }
    char *target = (char *)guest_bytes(host, target_at, capacity);
    if (!target) {
        return WASI_EFAULT;
    }
    ssize_t used = readlinkat(path.folder, path.name, target, capacity);
    return used < 0 ? wasi_errno() : guest_store_u32(host, used_at, (u32)used);
}

typedef struct {
    u8 *bytes;
    u32 capacity;
    u32 used;
} Listing;

// WASI cuts the last entry short, and the guest takes a full buffer to mean that more follow.
static void append(Listing *listing, const void *data, size_t length) {
    size_t room = listing->capacity - listing->used;
    size_t taken = length < room ? length : room;
    memcpy(listing->bytes + listing->used, data, taken);
    listing->used += (u32)taken;
}

// A cookie counts the entries already given. Skipping them anew on each call keeps no state.
static u32 list_entries(DIR *folder, u64 cookie, Listing *listing) {
    for (u64 next = 1; listing->used < listing->capacity; next++) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            return errno ? wasi_errno() : WASI_SUCCESS;
        }
        if (next > cookie) {
            u64 length = strlen(entry->d_name);
            u64 type = wasi_filetype(&(struct stat){.st_mode = DTTOIF(entry->d_type)});
            u64 header[] = {next, entry->d_ino, length | type << 32};
            append(listing, header, sizeof header);
            append(listing, entry->d_name, length);
        }
    }
    return WASI_SUCCESS;
}

u32 WASI_CALL(fd_readdir)(Host *host, u32 fd, u32 at, u32 capacity, u64 cookie, u32 used_at) {
    Listing listing = {guest_bytes(host, at, capacity), capacity, 0};
    if (!listing.bytes) {
        return WASI_EFAULT;
    }
    // `closedir` closes the descriptor it was given, so it gets one of its own.
    int native = openat(descriptor_native(host, fd), ".", O_RDONLY | O_DIRECTORY);
    if (native < 0) {
        return wasi_errno();
    }
    DIR *folder = fdopendir(native);
    if (!folder) {
        u32 error = wasi_errno();
        close(native);
        return error;
    }
    u32 error = list_entries(folder, cookie, &listing);
    closedir(folder);
    return error ? error : guest_store_u32(host, used_at, listing.used);
}
