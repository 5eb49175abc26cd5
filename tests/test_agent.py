from support.scripts import ScriptedModel, call


def test_a_tool_result_reaches_the_model(make_agent):
    model = ScriptedModel(call("get_nanotime"), "It is now.")
    assert make_agent(model).chat("What time is it?") == "It is now."
    assert model.results_seen[0].result["nanotime"] > 1_700_000_000 * 10**9
