import unittest

from streamlab._observer.triton_hooks import read_only_arguments


class ReadOnlyArgumentsTest(unittest.TestCase):
    def test_only_what_a_kernel_cannot_write_is_taken_as_read(self):
        for names, read_only in [
            ("in_ptr0 in_ptr1 in_out_ptr0 out_ptr0", {"in_ptr0"}),
            ("in_ptr0 arg_A arg_B out_ptr0", {"in_ptr0", "arg_A", "arg_B"}),
            ("arg_Q arg_M arg_L in_ptr0", {"arg_Q"}),
        ]:
            places = read_only_arguments(names.split(), mutated=["in_ptr1"])
            self.assertEqual({names.split()[place] for place in places}, read_only)
