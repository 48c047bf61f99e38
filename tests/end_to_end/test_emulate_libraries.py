"""The toolkit's template libraries and the language itself, built with -O3 and with -G."""

from emulated import Emulated


class Release(Emulated):
    build = "release"

    def test_thrust(self):
        self.assertRightAndReplayed(f"thrust_{self.build}", 5)

    def test_cub(self):
        self.assertRightAndReplayed(f"cub_{self.build}", 5)

    def test_cooperative_groups(self):
        self.assertRightAndReplayed(f"groups_{self.build}", 7)

    def test_libcudacxx(self):
        self.assertRightAndReplayed(f"libcudacxx_{self.build}", 6)

    def test_language(self):
        printed = self.assertRightAndReplayed(f"language_{self.build}", 6)
        self.assertIn("before\nthread 0,  2.50, 10000000000, z\nafter\n", printed)


class Debug(Release):
    build = "debug"
