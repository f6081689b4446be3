package ModelicaServices "What the Modelica Standard Library, 3.2.3 or 4, leaves to each tool"
  constant String target = "OpenModelica" "The tool";

  package Animation "Shapes for multibody models, which an FMU does not draw"
    model Shape
      extends Modelica.Utilities.Internal.PartialModelicaServices.Animation.PartialShape;
    end Shape;

    model Surface
      extends Modelica.Utilities.Internal.PartialModelicaServices.Animation.PartialSurface;
    end Surface;

    model Vector
      extends Modelica.Utilities.Internal.PartialModelicaServices.Animation.PartialVector;
    end Vector;
  end Animation;

  package ExternalReferences
    function loadResource "The path of a file, which OpenModelica then carries in the FMU"
      input String uri "A modelica:// or file:// URI, or a path";
      output String fileReference;
    algorithm
      fileReference := OpenModelica.Scripting.uriToFilename(uri);
      annotation(Inline = true);
    end loadResource;
  end ExternalReferences;

  package Machine "The figures of the standard library up to 4.0, which leave room for products and sums"
    final constant Real eps = 1e-15 "A relative difference that rounding may hide";
    final constant Real small = 1e-60 "Stands for a positive zero";
    final constant Real inf = 1e60 "Stands for infinity";
    final constant Integer Integer_inf = 2147483647 "The largest integer that FMI 2 carries";
  end Machine;

  package System
    impure function exit "Stops the simulation with an error, where C's exit would end every lane's process"
      input Integer status = 0;
    algorithm
      assert(false, "The model called exit(" + String(status) + ")");
    end exit;
  end System;

  package Types
    type SolverMethod = String "How a clocked partition is integrated";
  end Types;
end ModelicaServices;
