from bayplan.cli.explain import print_explanation
from bayplan.insight.answers import Explanation


def test_an_answer_with_no_facts_ends_after_its_summary(capsys):
    print_explanation(Explanation("reservation default/r", "held", "It holds 1 on a."), now=0)
    assert capsys.readouterr().out == "reservation default/r: held\nIt holds 1 on a.\n"
