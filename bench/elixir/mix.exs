defmodule Benchmarks.MixProject do
  use Mix.Project

  def project, do: [app: :benchmarks, version: "0.1.0"]
end
