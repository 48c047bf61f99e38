import os

from case import BUILD, NVCC, Case
from tutorial import TUTORIALS, follow


class Tutorials(Case):
    def test_each_command_prints_what_the_page_shows(self):
        self.assertTrue(TUTORIALS)
        for page in TUTORIALS:
            with self.subTest(page.name):
                folder = self.folder / page.stem
                folder.mkdir()
                path = f"{NVCC.parent}:{os.environ['PATH']}"
                self.assertGreater(follow(page, BUILD, folder, PATH=path, CUDA_VISIBLE_DEVICES=""), 0)
