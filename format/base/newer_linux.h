// What rewarp asks of Linux that the headers of glibc 2.28 and Linux 4.18 lack. The packages are built with those
// headers. A kernel that is too old for one of these refuses it, and the caller does without.
#pragma once

#include <linux/userfaultfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<linux/close_range.h>)
#include <linux/close_range.h>
#else
#define CLOSE_RANGE_UNSHARE 2U
#endif

#ifndef SYS_close_range
#define SYS_close_range 436  // NOLINT(readability-identifier-naming): the name is glibc's
#endif

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif

#ifndef UFFD_FEATURE_WP_HUGETLBFS_SHMEM
#define UFFD_FEATURE_WP_HUGETLBFS_SHMEM (1 << 12)
#endif

#if !__GLIBC_PREREQ(2, 30)
inline pid_t gettid() { return static_cast<pid_t>(syscall(SYS_gettid)); }
#endif
