"""The names of traces under launchers, whose variables these tests set. tests/slurm/ runs the real ones."""

import json
import re
import socket

from case import REWARP, SCENARIO, Case

HOST = re.sub(r"[^A-Za-z0-9.-]", "_", socket.gethostname())


def torchrun(rank, size):
    return {"RANK": rank, "WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size}


def mpirun(rank, size):
    return {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_SIZE": size, "OMPI_COMM_WORLD_LOCAL_SIZE": size}


def mpiexec(rank, size):
    return {"PMI_RANK": rank, "PMI_SIZE": size}


def srun(rank, size, hosts=1):
    return {"SLURM_PROCID": rank, "SLURM_NTASKS": size, "SLURM_STEP_NUM_TASKS": size, "SLURM_STEP_NUM_NODES": hosts}


def inside(variables):
    return ["env", *(f"{name}={value}" for name, value in variables.items())]


class Names(Case):
    def record_as(self, outer, inner=None, output="job.rwt"):
        self.rewarp("record", "-o", output, "--", *inside(inner or {}), SCENARIO, "basic", **outer)

    def take_ranks(self):
        """By each trace's name, without the host. Removes the traces."""
        ranks = {path.name.replace(f".{HOST}.", ".HOST."): self.info(path)["rank"] for path in self.folder.iterdir()}
        for path in self.folder.iterdir():
            path.unlink()
        return ranks

    def test_each_recorder_of_a_launcher_adds_host_and_rank(self):
        for launcher in torchrun, mpirun, mpiexec, srun:
            with self.subTest(launcher.__name__):
                for rank in 0, 1, 1:
                    self.record_as(launcher(rank, 2))
                self.assertEqual(self.take_ranks(), {"job.HOST.rank0.rwt": "0", "job.HOST.rank1.rwt": "1"})

    def test_a_process_that_is_alone_keeps_the_name(self):
        batch_script = {"SLURM_PROCID": 0, "SLURM_NTASKS": 4}
        for variables in {"RANK": 0}, torchrun(0, 1), mpirun(0, 1), srun(0, 1), batch_script:
            self.record_as(variables)
            self.assertEqual(self.take_ranks(), {"job.rwt": "0"})

    def test_a_name_that_ends_in_the_rank_is_kept(self):
        for rank in range(2):
            self.record_as(srun(rank, 2), output=f"own-{rank:02}.rwt")
            self.record_as(srun(rank, 2), output="all-0-1.rwt")
        expected = {"own-00.rwt": "0", "own-01.rwt": "1", "all-0-1.HOST.rank0.rwt": "0", "all-0-1.rwt": "1"}
        self.assertEqual(self.take_ranks(), expected)

    def test_the_inner_launcher_gives_the_rank(self):
        for node in range(2):
            self.record_as(srun(node, 2, hosts=2), torchrun(2 + node, 4))
        self.assertEqual(self.take_ranks(), {"job.HOST.rank2.rwt": "2", "job.HOST.rank3.rwt": "3"})
        self.record_as(srun(1, 2) | torchrun(0, 1))
        self.assertEqual(self.take_ranks(), {"job.HOST.rank1.rwt": "1"})

    def test_inner_launchers_that_each_count_from_0_do_not_clash(self):
        for around in False, True:
            for outer, inner in ((srun(task, 2), torchrun(rank, 2)) for task in range(2) for rank in range(2)):
                self.record_as(outer, inner) if around else self.record_as(outer | inner)
            names = {f"job.HOST.{name}.rwt" for name in ("rank0", "rank1.srun0", "rank0.srun1", "rank1")}
            self.assertEqual(set(self.take_ranks()), names)

    def test_live_fuzzing_and_doctor_find_their_traces_in_a_task(self):
        self.rewarp("doctor", **srun(1, 2))
        command = ["sh", "-c", f"{SCENARIO} basic; exit 3"]
        done = self.command(REWARP, "fuzz", "--json", "--runs", 1, "--", *command, status=1, **srun(1, 2))
        [kept] = json.loads(done.stdout)["kept_traces"]
        self.assertEqual(self.info(kept)["rank"], "1")
